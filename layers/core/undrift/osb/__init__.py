"""The Open Service Broker API, version 2.17, and what Service Catalog's manifests add to it."""
