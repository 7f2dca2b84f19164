"""The sealed probes, who may open them, and how often they were used."""
