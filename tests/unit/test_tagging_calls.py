"""One rule says which calls write only a resource's tags."""

import pytest

from undrift.drivers.registry import KINDS
from undrift.drivers.sdk.declaration import SdkKind
from undrift.model.tags import TAGS
from undrift.reconciler.attribution import is_tagging_call, operation_of

# Older calls that write tags. undrift listens for them, and never makes them.
ONLY_HEARD = {"TagLogGroup", "UntagLogGroup", "PutBucketTagging", "DeleteBucketTagging"}


@pytest.mark.parametrize("kind_id", [name for name in KINDS if isinstance(KINDS[name], SdkKind)])
def test_of_a_kinds_events_the_tagging_calls_are_those_that_write_its_tags_alone(kind_id):
    kind = KINDS[kind_id]
    writers, operations = kind.writers(), set(map(operation_of, kind.event_names))
    others = {each for member, writes in writers.items() if member != TAGS for each in writes}
    assert set(filter(is_tagging_call, operations)) == operations & ({*writers.get(TAGS, ())} - others | ONLY_HEARD)


def test_tagging_calls_of_other_services_are_told_from_calls_that_only_mention_tags():
    tagging = ["CreateOrUpdateTags", "Tag", "Untag", "TagResource2020_05_31", "AddTagsToStream"]
    others = ["CreateDistributionWithTags", "UpdateTagOption", "AddLFTagsToResource", "SetPrincipalTagAttributeMap"]
    assert list(filter(is_tagging_call, [*tagging, *others])) == tagging
