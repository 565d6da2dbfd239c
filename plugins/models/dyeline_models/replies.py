"""What both providers' replies are held to."""

REFUSED = "The model refused to answer."
"""The text of a refusal that comes with none."""


class IncompleteReply(Exception):
    """The provider cut the reply short, so its text or its calls cannot be trusted."""

    def __init__(self, reason: str) -> None:
        advice = ". A higher token limit may help" * (reason == "length" or "tokens" in reason)
        super().__init__(f"the reply was cut short ({reason}){advice}")
