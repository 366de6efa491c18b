"""The commands and skills that an agent offers, and running one that a person picks."""
