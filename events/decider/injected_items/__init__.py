"""Items that a client adds to the journal, which no agent hears of."""
