"""Calculates the cost of requests from the list prices that ship with `genai-prices`."""

import functools

from reviewer.engines.urls import OPENAI_URL
from reviewer.support.process import in_background
from reviewer.support.startup import fast_imports


@functools.cache
def load_in_background() -> None:
    """Starts loading the price table, so that the run does not wait for it after the model has answered."""
    in_background(_load_table)


def _load_table() -> None:
    with fast_imports():
        calculate_cost("", OPENAI_URL, input_tokens=1)


def calculate_cost(
    model: str,
    url: str,
    input_tokens: int,
    *,
    cached: int = 0,
    written: int = 0,
    output: int = 0,
    service_tier: str = "",
) -> float | None:
    """Returns one request's cost in dollars, or None if the table lacks the model or the provider at `url`.

    `cached` and `written` are the input tokens that were read from and written to the provider's cache.
    `service_tier` is the tier that the response reports, such as `flex` or `priority`.
    """
    import genai_prices  # only a run that calls an API pays for this import

    tokens = genai_prices.Usage(
        input_tokens=input_tokens, cache_read_tokens=cached, cache_write_tokens=written, output_tokens=output
    )
    context = {"service_tier": service_tier} if service_tier else None
    try:
        return float(genai_prices.calc_price(tokens, model, provider_api_url=url, price_context=context).total_price)
    except (LookupError, ValueError):
        return None
