"""A module for each command. docs/reference/cli.md is their contract.

Each imports the client inside its function, so that `undrift --help` starts without loading botocore.
"""
