"""What an operator can ask for, apart from how it is asked. These work with the daemon up or down."""
