"""The CDK app. `cdk deploy` runs this; the settings are in cdk.json."""

from aws_cdk import App

from undrift_cdk.stack import add_stack

app = App()
add_stack(app)
app.synth()
