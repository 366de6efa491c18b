"""Answering approvals by the user's rules, ahead of the Guardian and of people."""
