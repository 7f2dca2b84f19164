"""Whether scores meet their thresholds. The gate, the results and the looks all ask here."""
