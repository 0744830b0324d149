"""Service Catalog's manifests, to be amended by keyword, and the secrets that go with them."""

import json

URL = "https://broker.test"
BROKER = "_cluster/servicecatalog.ClusterServiceBroker/main"
INSTANCE, BINDING = (f"default/servicecatalog.Service{kind}/db" for kind in ("Instance", "Binding"))


def _manifest(kind, name, spec):
    spec = {key: value for key, value in spec.items() if value is not None}
    return {"apiVersion": "servicecatalog.k8s.io/v1beta1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def broker(name="main", kind="ClusterServiceBroker", **spec):
    return _manifest(kind, name, {"url": URL, **spec})


def instance(class_="db", plan="small", name="db", **spec):
    chosen = {"clusterServiceClassExternalName": class_, "clusterServicePlanExternalName": plan}
    return _manifest("ServiceInstance", name, chosen | spec)


def binding(name="db", of="db", **spec):
    return _manifest("ServiceBinding", name, {"instanceRef": {"name": of}, **spec})


def from_secret(name, key="parameters"):
    return [{"secretKeyRef": {"name": name, "key": key}}]


def put_secret(client, name, namespace="default", **values):
    try:
        client.create_secret(Name=f"undrift/{namespace}/{name}", SecretString=json.dumps(values))
    except client.exceptions.ResourceExistsException:
        client.put_secret_value(SecretId=f"undrift/{namespace}/{name}", SecretString=json.dumps(values))


def get_secret(client, name, namespace="default"):
    """None if there is none that can be read."""
    try:
        return json.loads(client.get_secret_value(SecretId=f"undrift/{namespace}/{name}")["SecretString"])
    except (client.exceptions.ResourceNotFoundException, client.exceptions.InvalidRequestException):
        return None
