"""One module a command. Each parses its arguments before it imports anything heavy."""
