"""Model providers: the variables that their SDKs read, and where they call when no base URL is set."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

_OLLAMA_PORT = 11434
# Names that agents commonly choose for their own setting. A bare BASE_URL is as often the agent's own address.
_OWN_VARIABLE = re.compile(
    r"(?:\w+_)?(?:LLM|MODEL|VLLM|LITELLM(?:_PROXY)?|LM_?STUDIO)_(?:BASE_URL|API_BASE|API_URL|ENDPOINT)"
)
_FRAMEWORKS = re.compile(r"langchain|langgraph|litellm|llama_index|crewai|dspy|aider")
_REGION_IN_CODE = re.compile(r"""region(?:_name)?["']?\s*[=:]\s*["']([a-z]{2}(?:-[a-z]+)+-\d)["']""", re.IGNORECASE)
AWS_REGION_VARIABLES = ("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_REGION_NAME")


class Provider(NamedTuple):
    names: tuple[str, ...]  # as the gateways' config files spell it
    key_variables: tuple[str, ...]
    url_variables: tuple[str, ...]  # its own SDK reads only the first, and frameworks may prefer the others
    default_url: str | None

    def given_urls(self, environment: Mapping[str, str]) -> list[str]:
        given = [environment[name] for name in self.url_variables if environment.get(name)]
        return [_ollama_url(each) if self is OLLAMA and "://" not in each else each for each in given]

    def url(self, environment: Mapping[str, str]) -> str | None:
        return next(iter(self.given_urls(environment)), self.default_url)


def _ollama_url(given: str) -> str:
    host = f"127.0.0.1{given}" if given.startswith(":") else given
    return f"http://{host}" if re.search(r":\d+$", urlsplit(f"//{host}").netloc) else f"http://{host}:{_OLLAMA_PORT}"


def _usual(names: str, prefix: str, default_url: str) -> Provider:
    return Provider(
        tuple(names.split()), (f"{prefix}_API_KEY",), (f"{prefix}_BASE_URL", f"{prefix}_API_BASE"), default_url
    )


OPENAI = _usual("openai openai-api", "OPENAI", "https://api.openai.com")
ANTHROPIC = Provider(
    ("anthropic", "claude", "claude-cli"),
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
    "https://api.anthropic.com",
)
CHATGPT = Provider(("openai-codex", "codex"), (), (), "https://chatgpt.com")
OLLAMA = Provider(
    ("ollama",), (), ("OLLAMA_HOST", "OLLAMA_BASE_URL", "OLLAMA_API_BASE"), f"http://127.0.0.1:{_OLLAMA_PORT}"
)
PROVIDERS = (
    OPENAI,
    ANTHROPIC,
    CHATGPT,
    OLLAMA,
    Provider(("azure",), (), ("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"), None),
    Provider(
        ("gemini", "google"),
        ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
        ("GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL", "GEMINI_API_BASE"),
        "https://generativelanguage.googleapis.com",
    ),
    Provider(("cohere",), ("CO_API_KEY", "COHERE_API_KEY"), ("CO_API_URL",), "https://api.cohere.com"),
    _usual("openrouter", "OPENROUTER", "https://openrouter.ai"),
    _usual("mistral", "MISTRAL", "https://api.mistral.ai"),
    _usual("groq", "GROQ", "https://api.groq.com"),
    _usual("deepseek", "DEEPSEEK", "https://api.deepseek.com"),
    _usual("xai", "XAI", "https://api.x.ai"),
    _usual("together", "TOGETHER", "https://api.together.xyz"),
    _usual("fireworks", "FIREWORKS", "https://api.fireworks.ai"),
    _usual("cerebras", "CEREBRAS", "https://api.cerebras.ai"),
    _usual("perplexity", "PERPLEXITY", "https://api.perplexity.ai"),
    _usual("moonshot", "MOONSHOT", "https://api.moonshot.ai"),
    _usual("minimax", "MINIMAX", "https://api.minimax.io"),
    _usual("zai", "ZAI", "https://api.z.ai"),
    _usual("nous", "NOUS", "https://inference-api.nousresearch.com"),
)


def url_of(name: str, environment: Mapping[str, str]) -> str | None:
    """Where the provider of this name is called."""
    return next((each.url(environment) for each in PROVIDERS if name.lower() in each.names), None)


def urls_in(environment: Mapping[str, str], source: str = "") -> Iterator[str | None]:
    """Where a program with this environment may call. `source` is its script, if that could be read."""
    own = [value for name, value in environment.items() if _OWN_VARIABLE.fullmatch(name) and "://" in value]
    yield from own
    for provider in PROVIDERS:
        # A key beside the agent's own URL setting is the key for that URL.
        keyed = not own and any(map(environment.get, provider.key_variables))
        given = provider.given_urls(environment)
        if provider in (OPENAI, ANTHROPIC) and given:
            yield from _read_by_its_client(provider, environment, source, keyed=keyed)
        elif given:
            yield from given
        elif keyed:
            yield provider.default_url
    if "bedrock" in source.lower() or any(
        "bedrock" in f"{name}={environment[name][:20]}".lower() for name in environment
    ):
        yield bedrock_url(environment, source)
    if any(is_on(environment, name) for name in ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE")):
        yield environment.get("GOOGLE_VERTEX_BASE_URL") or vertex_url(environment.get("GOOGLE_CLOUD_LOCATION"))


def _read_by_its_client(
    provider: Provider, environment: Mapping[str, str], source: str, *, keyed: bool
) -> list[str | None]:
    """The SDK ignores OPENAI_API_BASE and the like, and LangChain prefers them. If we cannot tell which, both."""
    by_the_sdk = environment.get(provider.url_variables[0]) or provider.default_url
    given: list[str | None] = [*provider.given_urls(environment)]
    if _FRAMEWORKS.search(source) or any(name in source for name in provider.url_variables[1:]):
        return given
    if re.search(rf"""(import|from|require)\W+{provider.names[0]}\b""", source):
        return [by_the_sdk]
    return [*given, by_the_sdk] if keyed else given


def bedrock_url(environment: Mapping[str, str], source: str = "") -> str:
    given = ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL", "AWS_BEDROCK_RUNTIME_ENDPOINT")
    in_code = _REGION_IN_CODE.search(source)
    default = f"https://bedrock-runtime.{in_code[1] if in_code else aws_region(environment)}.amazonaws.com"
    return next(filter(None, map(environment.get, (*given, "AWS_ENDPOINT_URL"))), default)


def aws_region(environment: Mapping[str, str]) -> str:
    return next(filter(None, map(environment.get, AWS_REGION_VARIABLES)), "us-east-1")


def vertex_url(region: str | None) -> str:
    return f"https://{f'{region}-' if region and region != 'global' else ''}aiplatform.googleapis.com"


def is_on(environment: Mapping[str, str], name: str) -> bool:
    return environment.get(name, "").lower() in ("1", "true", "yes", "on")
