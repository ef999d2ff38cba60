"""The providers that applications call: their variables, addresses and hosts.

Taken from the source of the openai, anthropic, google-genai, botocore, ollama, litellm, LangChain
and pydantic-ai packages.
"""

from typing import NamedTuple


class Provider(NamedTuple):
    name: str
    urls: tuple[str, ...]  # the variables for its address, by precedence
    keys: tuple[str, ...]  # the variables for its key, by precedence
    usual_url: str = ""
    header: str = "authorization"  # where its key goes


def _compatible(name: str, usual_url: str = "", *more_keys: str) -> Provider:
    prefix = name.upper()
    urls = (f"{prefix}_API_BASE", f"{prefix}_BASE_URL")
    return Provider(name, urls, (f"{prefix}_API_KEY", *more_keys), usual_url)


# These three are at the server's own URL. Each of the others is at `/to/<name>`.
OPENAI = Provider(
    "openai",
    ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    ("OPENAI_API_KEY",),
    "https://api.openai.com/v1",
)
ANTHROPIC = Provider(
    "anthropic",
    ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "https://api.anthropic.com",
    "x-api-key",
)
GEMINI = Provider(
    "gemini",
    ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"),
    ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "https://generativelanguage.googleapis.com",
    "x-goog-api-key",
)

# Pointed at the server in every test that uses it.
COMMON = (
    OPENAI,
    ANTHROPIC,
    GEMINI,
    Provider(
        "azure",
        ("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"),
        ("AZURE_OPENAI_API_KEY", "AZURE_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        header="api-key",
    ),
    Provider("vertex", ("GOOGLE_VERTEX_BASE_URL", "VERTEXAI_API_BASE"), ()),
    Provider(
        "bedrock",
        (
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
            "AWS_BEDROCK_RUNTIME_ENDPOINT",
            "ANTHROPIC_BEDROCK_BASE_URL",
        ),
        ("AWS_BEARER_TOKEN_BEDROCK",),
    ),
    Provider(
        "anthropic-foundry",
        ("ANTHROPIC_FOUNDRY_BASE_URL",),
        ("ANTHROPIC_FOUNDRY_API_KEY",),
        header="x-api-key",
    ),
    Provider("anthropic-vertex", ("ANTHROPIC_VERTEX_BASE_URL",), ()),
    Provider("ollama", ("OLLAMA_HOST", "OLLAMA_API_BASE"), (), "http://localhost:11434"),
    _compatible("openrouter", "https://openrouter.ai/api/v1"),
    Provider("groq", ("GROQ_API_BASE",), ("GROQ_API_KEY",), "https://api.groq.com/openai/v1"),
    _compatible("deepseek", "https://api.deepseek.com"),
    Provider(
        "mistral",
        ("MISTRAL_API_BASE", "MISTRAL_AZURE_API_BASE"),  # litellm's chat reads only the second
        ("MISTRAL_API_KEY",),
        "https://api.mistral.ai/v1",
    ),
    _compatible("xai", "https://api.x.ai/v1"),
    _compatible("together_ai", "https://api.together.ai/v1", "TOGETHER_API_KEY"),
    _compatible("fireworks", "https://api.fireworks.ai/inference/v1"),
)

_RARE_NAMES = """
    ai21 aihubmix aiml amazon_nova anyscale ark azure_ai baseten bedrock_mantle cerebras codestral
    cohere cometapi crusoe dashscope deepinfra empower featherless_ai friendli galadriel gigachat
    hosted_vllm huggingface hyperbolic inception jina_ai litellm_proxy llama llamafile lm_studio
    minimax modelscope moonshot morph nebius novita nscale nvidia_nim openai_like ovhcloud parasail
    perplexity publicai replicate sambanova vercel_ai_gateway vllm volcengine voyage watsonx
    xinference zai"""
# Pointed at the server where the environment has their address or key.
RARE = (
    *map(_compatible, _RARE_NAMES.split()),
    Provider("groq-sdk", ("GROQ_BASE_URL",), ()),
    Provider("ollama-openai", ("OLLAMA_BASE_URL",), ()),
    Provider("vertex-litellm", ("VERTEX_API_BASE",), ()),
    Provider("bedrock-openai", ("AWS_BEDROCK_BASE_URL",), ()),
    Provider("anthropic-mantle", ("ANTHROPIC_BEDROCK_MANTLE_BASE_URL",), ()),
    Provider("anthropic-google-cloud", ("ANTHROPIC_GOOGLE_CLOUD_BASE_URL",), ()),
    Provider(
        "anthropic-aws",
        ("ANTHROPIC_AWS_BASE_URL", "ANTHROPIC_AWS_API_BASE"),
        ("ANTHROPIC_AWS_API_KEY",),
        header="x-api-key",
    ),
)
PROVIDERS = {provider.name: provider for provider in (*COMMON, *RARE)}

_DOMAINS = """
    api.openai.com api.anthropic.com claude.googleapis.com generativelanguage.googleapis.com
    openai.azure.com services.ai.azure.com cognitiveservices.azure.com inference.ai.azure.com
    models.ai.azure.com models.github.ai api.githubcopilot.com openrouter.ai ollama.com
    api.groq.com api.deepseek.com api.cohere.com api.cohere.ai api.mistral.ai codestral.mistral.ai
    api.x.ai api.fireworks.ai api.together.ai api.together.xyz api.perplexity.ai api.cerebras.ai
    api.sambanova.ai api.deepinfra.com api.ai21.com api.moonshot.ai api.z.ai api.voyageai.com
    api.llama.com api.meta.ai api.novita.ai api.friendli.ai api.featherless.ai api.hyperbolic.xyz
    api.studio.nebius.ai api.studio.nebius.com integrate.api.nvidia.com inference.baseten.co
    dashscope.aliyuncs.com dashscope-intl.aliyuncs.com ai-gateway.vercel.sh ai-gateway.helicone.ai
    gateway.smith.langchain.com"""
HOST_PATTERN = "|".join(
    [
        *(rf"(.+\.)?{domain.replace('.', '[.]')}" for domain in _DOMAINS.split()),
        r"(.+[.-])?aiplatform\.(.+\.)?googleapis\.com",
        r"(.+\.)?(bedrock-[\w-]+|aws-external-anthropic)\..+\.(amazonaws\.com(\.cn)?|api\.aws)",
        r"gateway-[\w-]+\.pydantic\.dev",
    ]
)
