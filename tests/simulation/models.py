"""Each seed's two models: any mix of a way to hold labels, a source of them, and parts."""

TRUST_PRIORITY = 2

_PLAIN = {"task": "classification", "score": "given", "min_labels": 5}
_JUDGED = {"trust_priority": TRUST_PRIORITY}
_CHOICES = [
    [{}, {"label_batch": None}, {"label_batch": "3m"}, {"label_wait": "15m"}],
    [{}, _JUDGED, _JUDGED | {"review": {"per_day": 200}}],
    [{}, {"by_class": True}, {"segments": ["language", "tier"]}],
]


def draw_models(rng):
    return {
        name: _PLAIN | {key: value for each in _CHOICES for key, value in rng.choice(each).items()}
        for name in ("first", "second")
    }
