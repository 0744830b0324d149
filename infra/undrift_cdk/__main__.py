"""The CDK app, for `cdk --app "python -m undrift_cdk"` where there is no checkout."""

from aws_cdk import App

from undrift_cdk.stack import add_stack

app = App()
add_stack(app)
app.synth()
