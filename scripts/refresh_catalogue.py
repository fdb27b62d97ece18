#!/usr/bin/env python3
"""Rebuild the bundled model catalogue from LiteLLM's price list and pi's model data.

Usage: refresh_catalogue.py LITELLM_LIST PI_DATA

LITELLM_LIST is model_prices_and_context_window_backup.json in the `litellm` package.
PI_DATA is dist/providers/data in the `@earendil-works/pi-ai` package.
"""

import datetime
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Facts = dict[str, Any]

TARGET = Path(__file__).resolve().parents[1] / "src/provider/catalogue/models.tsv"
MAX_BYTES = 60_000
HEADER = """\
# Made by scripts/refresh_catalogue.py from the model data of LiteLLM and of pi.
# Both are under the MIT licence: see LICENSE-litellm and LICENSE-pi.
# Columns: provider, model, window, output cap, flags (vision, reasoning, adaptive),
# effort levels, and price tiers. A tier is the input above which it holds, then US
# dollars for a million tokens of input, output, cache reads and cache writes.
"""
# Each preset's name in LiteLLM and in pi. A bare model id takes its first match, so
# makers come before resellers.
PROVIDERS = {
    "anthropic": ("anthropic", "anthropic"),
    "openai": ("openai", "openai"),
    "gemini": ("gemini", "google"),
    "deepseek": ("deepseek", "deepseek"),
    "xai": ("xai", "xai"),
    "moonshot": ("moonshot", "moonshotai"),
    "zai": ("zai", "zai"),
    "minimax": ("minimax", "minimax"),
    "qwen": ("dashscope", "qwen-token-plan"),
    "kimi-code": ("", "kimi-coding"),
    "mistral": ("mistral", "mistral"),
    "groq": ("groq", "groq"),
    "cerebras": ("cerebras", "cerebras"),
    "openrouter": ("openrouter", ""),
}
# Only these get the rows that LiteLLM lacks. pi's other lists have rows with no tools.
COMPLETED_BY_PI = ["zai", "minimax", "kimi-code"]
SUBSCRIPTIONS = ["kimi-code"]
UNSUITED = ["ft:", "audio", "search", "robotics", "computer-use", "voxtral", "-live"]
LEVELS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]
USUAL_LEVELS = ["low", "medium", "high"]
COSTS = [
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
]


@dataclass
class Row:
    window: int
    cap: int
    flags: str
    levels: list[str]
    tiers: list[str]

    def columns(self) -> list[str]:
        # A cap as large as the window leaves no room for a prompt.
        cap = str(self.cap) if 0 < self.cap < self.window else "-"
        levels = ",".join(self.levels) or "-"
        return [str(self.window), cap, self.flags or "-", levels, *self.tiers]


def read(path: Path) -> Facts:
    try:
        facts: Facts = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        sys.exit(f"cannot read {path}: {error}")
    return facts


def is_usable(name: str, model: Facts) -> bool:
    today = datetime.datetime.now(datetime.UTC).date().isoformat()
    return (
        model.get("mode") in ("chat", "responses")
        and bool(model.get("supports_function_calling"))
        and bool(model.get("max_input_tokens"))
        and model.get("deprecation_date", "9999") > today
        and not any(word in name for word in UNSUITED)
    )


def tier(above: int, per_million: list[float]) -> list[str]:
    read, write, cache_read, cache_write = per_million
    if not read or not write:
        return []
    costs = (read, write, cache_read or read, cache_write or read)
    return [",".join([str(above), *(f"{cost:.6g}" for cost in costs)])]


def litellm_tiers(model: Facts) -> list[str]:
    def costs(facts: Facts, suffix: str = "") -> list[float]:
        return [(facts.get(key + suffix) or 0) * 1e6 for key in COSTS]

    if "tiered_pricing" in model:
        ranges = model["tiered_pricing"]
        return [text for it in ranges for text in tier(int(it["range"][0]), costs(it))]
    edges = re.findall(r"\binput_cost_per_token_above_(\d+)k_tokens\b", " ".join(model))
    tiers = tier(0, costs(model))
    for edge in sorted(map(int, edges)) if tiers else []:
        tiers += tier(edge * 1000, costs(model, f"_above_{edge}k_tokens"))
    return tiers


def litellm_levels(model: Facts) -> list[str]:
    if "reasoning_effort_levels" in model:
        return [it for it in LEVELS if it in model["reasoning_effort_levels"]]
    stated = {it: model.get(f"supports_{it}_reasoning_effort") for it in LEVELS}
    if all(value is None for value in stated.values()):
        return []
    if model.get("supports_adaptive_thinking"):
        stated["none"] = not model.get("thinking_always_on")
    usual = [it for it in USUAL_LEVELS if stated[it] is None]
    return [it for it in LEVELS if stated[it] or it in usual]


def from_litellm(model: Facts) -> Row:
    abilities = {"v": "vision", "r": "reasoning", "a": "adaptive_thinking"}
    return Row(
        window=int(model["max_input_tokens"]),
        cap=int(model.get("max_output_tokens") or 0),
        flags="".join(it for it in abilities if model.get(f"supports_{abilities[it]}")),
        levels=litellm_levels(model),
        tiers=litellm_tiers(model),
    )


def pi_levels(model: Facts) -> list[str]:
    """pi's map names only the levels that differ from a range of `off` to `high`."""
    stated = model.get("thinkingLevelMap")
    if not stated:
        return []
    if not any(stated.values()):
        return ["default"]
    usual = ["none", "minimal", *USUAL_LEVELS]
    stated = {"none" if key == "off" else key: value for key, value in stated.items()}
    return [it for it in LEVELS if stated.get(it, it in usual)]


def from_pi(model: Facts) -> Row:
    abilities = {
        "v": "image" in model["input"],
        "r": model["reasoning"],
        "a": model.get("compat", {}).get("forceAdaptiveThinking"),
    }
    costs = [model["cost"][it] for it in ("input", "output", "cacheRead", "cacheWrite")]
    return Row(
        window=model["contextWindow"],
        cap=model["maxTokens"],
        flags="".join(it for it in abilities if abilities[it]),
        levels=pi_levels(model),
        tiers=tier(0, costs),
    )


def rows_of(provider: str, litellm: Facts, pi_data: Path) -> dict[str, Row]:
    in_litellm, in_pi = PROVIDERS[provider]
    rows = {
        name.removeprefix(f"{in_litellm}/"): from_litellm(model)
        for name, model in litellm.items()
        if model.get("litellm_provider") == in_litellm and is_usable(name, model)
    }
    formats = read(pi_data / f"{in_pi}.json").values() if in_pi else []
    for model in (it for models in formats for it in models.values()):
        name = model["id"]
        if model.get("type") != "chat":
            continue
        extra = from_pi(model)
        if provider in SUBSCRIPTIONS:
            extra.tiers = []
        if provider in COMPLETED_BY_PI:
            rows.setdefault(name, extra)
        if row := rows.get(name):
            row.levels = row.levels or extra.levels
            row.cap = row.cap if 0 < row.cap < row.window else extra.cap
            if "a" in extra.flags and "a" not in row.flags:
                row.flags += "a"
    return rows


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    litellm = read(Path(sys.argv[1]))
    text = HEADER
    for provider in PROVIDERS:
        rows = rows_of(provider, litellm, Path(sys.argv[2]))
        if not rows:
            sys.exit(f"the lists have no usable model of {provider}")
        for name in sorted(rows):
            text += "\t".join([provider, name, *rows[name].columns()]) + "\n"
    if len(text) > MAX_BYTES:
        sys.exit(f"the catalogue would exceed {MAX_BYTES} bytes: extend UNSUITED")
    TARGET.write_bytes(text.encode())


if __name__ == "__main__":
    main()
