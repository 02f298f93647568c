"""List prices, from the table that ships with `genai-prices`."""

import functools

from reviewer.process import in_background

OPENAI_URL = "https://api.openai.com/v1"


@functools.cache
def load_in_background() -> None:
    """So that the table is read while the run waits for something else, and not after the model's answer."""
    in_background(lambda: price("", OPENAI_URL, 1))


def price(model: str, url: str, input_tokens: int, cached: int = 0, written: int = 0, output: int = 0) -> float | None:
    """One request's cost in dollars, or None for a model or seller that the table lacks."""
    import genai_prices  # only a run that calls an API pays for this import

    tokens = genai_prices.Usage(
        input_tokens=input_tokens, cache_read_tokens=cached, cache_write_tokens=written, output_tokens=output
    )
    try:
        return float(genai_prices.calc_price(tokens, model, provider_api_url=url).total_price)
    except (LookupError, ValueError):
        return None
