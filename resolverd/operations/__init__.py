"""What an operator can ask for, whether from the command line or the web. It works with the daemon up or down."""
