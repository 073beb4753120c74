"""The Mapal compiler. Its submodules are private and may change in any release."""
