"""What a kind's spec may hold: types built from botocore's models, and the reading of user input against them.

Inside the core a spec uses the API's member names, so it can be sent and compared as it is. ACK's names appear
only at the edges: in manifests, status and messages.
"""
