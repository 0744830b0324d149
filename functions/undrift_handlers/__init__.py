"""The four Lambda functions. Each unpacks its event and calls the core."""
