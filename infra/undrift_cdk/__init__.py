"""undrift for the CDK. These five names are public, and docs/guides/deployment.md describes them."""

from undrift.config.policy import NamespaceRole
from undrift_cdk.construct import Undrift
from undrift_cdk.settings import Settings, SettingsError
from undrift_cdk.spoke import Spoke

__all__ = ["NamespaceRole", "Settings", "SettingsError", "Spoke", "Undrift"]
