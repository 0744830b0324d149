"""The CDK stack. `stack` wires the constructs together and makes every grant."""
