"""EventBridge's rules, matched by moto's implementation and not undrift's."""

import json
from functools import cache

from moto.events.models import EventPattern

from undrift.config.event_rules import event_patterns

_pattern = cache(EventPattern.load)


def matches_a_rule(event, patterns):
    return any(_pattern(json.dumps(pattern)).matches_event(event) for pattern in patterns)


class Rules:
    """The stack's rules for these kinds and Cloud Control types, which leave out the calls of its own role."""

    _latest = None

    def __init__(self, kinds, types, own_role):
        self._given = kinds, types, own_role
        declared = [each for kind in kinds for each in kind.subtypes(types)]
        patterns = event_patterns(declared, not_by=lambda _: [own_role]).values()
        self._patterns = [_pattern(json.dumps(pattern)) for pattern in patterns]
        self._by_source = {}

    @classmethod
    def of(cls, kinds, types, own_role):
        """Making the patterns takes longer than most calls do, so they are kept until a test changes what they need."""
        given = list(kinds), list(types), own_role
        if cls._latest is None or cls._latest._given != given:
            cls._latest = cls(*given)
        return cls._latest

    def match(self, event):
        source = event.get("source")
        if source not in self._by_source:
            self._by_source[source] = [each for each in self._patterns if _admits_source(each, source)]
        return any(pattern.matches_event(event) for pattern in self._by_source[source])


def _admits_source(pattern, source):
    return matches_a_rule({"source": source}, [{"source": pattern.get_pattern()["source"]}])
