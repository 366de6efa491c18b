"""The files after every turn, and going back to them."""
