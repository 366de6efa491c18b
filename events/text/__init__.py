"""Working with text: cutting, redacting, searching and wording it."""
