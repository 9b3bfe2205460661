"""Whether a set of posts needs a multilingual encoder."""

import re
from collections.abc import Sequence
from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

NOT_PROSE = re.compile(r"^rt\b|https?://\S+|[@#][a-z0-9_]+")
# English tweet corpora come out at up to 7%: a few posts really are foreign, or only names.
MULTILINGUAL_ABOVE = 0.15


def foreign_share(texts: Sequence[str]) -> float:
    """Of the texts that hold words, the share that is clearly not English."""
    identifier = _identifier()
    prose = [NOT_PROSE.sub(" ", text[:500].lower()) for text in texts]
    rankings = [identifier.rank(text) for text in prose if any(map(str.isalpha, text))]
    # A text is foreign if some language is likely, and English is very unlikely.
    foreign = [ranks[0][1] > 0.2 and dict(ranks)["en"] < 0.002 for ranks in rankings]
    return sum(foreign) / max(len(foreign), 1)


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
