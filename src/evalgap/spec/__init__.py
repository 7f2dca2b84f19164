"""The typed, frozen records that cross package borders."""
