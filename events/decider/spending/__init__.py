"""What a session's requests cost, and what its agent says of the account's quota."""
