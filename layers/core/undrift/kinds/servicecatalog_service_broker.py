"""`servicecatalog.ServiceBroker`: a broker for one namespace."""

from undrift.services.servicecatalog import NAMED, broker_kind

KIND = broker_kind("ServiceBroker", NAMED)
