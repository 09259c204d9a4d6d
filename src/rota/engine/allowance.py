"""How much of a request fits in the money that is left."""

from rota.core.protocol.messages import Reserve

_LEAST_USEFUL = 32  # Output tokens. Fewer would buy only half a sentence.


def output_allowance(asked: Reserve, room: float) -> int:
    """The most output tokens whose worst case fits, or 0. An unknown price fits nothing."""
    if asked.rates is None:
        return 0
    left = room - asked.input_tokens * asked.rates.input
    if left >= asked.max_tokens * asked.rates.output:
        return asked.max_tokens
    tokens = int(left / asked.rates.output) if left > 0 else 0
    return tokens if tokens >= _LEAST_USEFUL else 0


def worst_case(asked: Reserve, max_tokens: int) -> float | None:
    return asked.input_tokens * asked.rates.input + max_tokens * asked.rates.output if asked.rates else None
