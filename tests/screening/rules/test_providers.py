"""Tokens with a provider's own format."""

import string

import pytest

from runshelf.screening.rules import providers

from support.credentials import ALNUM, HEX, make_random_text
from support.masking import mask_text

URL_SAFE = ALNUM + "-_"
UPPER_CASE = string.ascii_uppercase + string.digits

#: The kind, then the token's parts: literal text, or a length and an alphabet.
TOKENS = [
    ("1password-token", "ops_", "eyJ", (200, ALNUM)),
    ("age-key", "AGE-SECRET-", "KEY-1", (58, UPPER_CASE)),
    ("anthropic-key", "sk-", "ant-api03-", (95, URL_SAFE)),
    ("atlassian-token", "ATATT3", (177, URL_SAFE), "=", (8, UPPER_CASE)),
    ("aws-access-key", "AK", "IA", (16, UPPER_CASE)),
    ("aws-access-key", "AS", "IA", (16, string.ascii_uppercase)),
    ("aws-bedrock-key", "ABSK", "QmVkcm9j", (120, ALNUM + "+/")),
    ("buildkite-token", "bkua_", (40, HEX)),
    ("cargo-token", "cio", (32, ALNUM)),
    ("circleci-token", "CCIPAT_", (22, ALNUM), "_", (40, HEX)),
    ("cloudflare-token", "cfut_", (48, ALNUM)),
    ("databricks-token", "dapi", (32, HEX)),
    ("digitalocean-token", "dop_v1_", (64, HEX)),
    ("discord-webhook", "discord.com/api/webhooks/", (18, string.digits), "/", (68, URL_SAFE)),
    ("docker-token", "dckr_pat_", (27, URL_SAFE)),
    ("doppler-token", "dp.st.dev.", (43, ALNUM)),
    ("dynatrace-token", "dt0s01.", (24, UPPER_CASE), ".", (64, UPPER_CASE)),
    ("entra-secret", (3, ALNUM), "8Q~", (34, ALNUM + "~_")),
    ("figma-token", "figd_", (40, URL_SAFE)),
    ("fly-token", "fm2_", (140, ALNUM + "+/")),
    ("github-token", "gh", "s_", (36, ALNUM)),
    ("github-token", "github_", "pat_", (22, ALNUM), "_", (59, ALNUM)),
    ("gitlab-token", "glpat-", (20, URL_SAFE)),
    ("gitlab-token", "glpat-", (40, URL_SAFE), ".01.", (9, HEX)),
    ("google-api-key", "AI", "za", (35, URL_SAFE)),
    ("google-oauth-secret", "GOCSPX-", (28, URL_SAFE)),
    ("google-oauth-token", "ya29.", (160, URL_SAFE)),
    ("grafana-token", "glsa_", (32, ALNUM), "_", (8, HEX)),
    ("groq-key", "gsk_", (52, ALNUM)),
    ("heroku-token", "HRKU-", (8, HEX), "-", (4, HEX), "-", (4, HEX), "-", (4, HEX), "-", (12, HEX)),
    ("huggingface-token", "hf_", (34, string.ascii_letters)),
    ("langsmith-key", "lsv2_pt_", (32, HEX), "_", (10, HEX)),
    ("linear-key", "lin_api_", (40, ALNUM)),
    ("mapbox-token", "sk.", "eyJ", (60, ALNUM), ".", (22, URL_SAFE)),
    ("netlify-token", "nfp_", (36, ALNUM)),
    ("newrelic-key", "NRAK-", (27, UPPER_CASE)),
    ("notion-token", "ntn_", (46, ALNUM)),
    ("npm-token", "npm_", (36, ALNUM)),
    ("openai-key", "sk-", (48, ALNUM)),
    ("openai-key", "sk-", "proj-", (156, URL_SAFE)),
    ("openrouter-key", "sk-", "or-v1-", (64, HEX)),
    ("perplexity-key", "pplx-", (48, ALNUM)),
    ("planetscale-token", "pscale_pw_", (43, URL_SAFE)),
    ("posthog-key", "phx_", (47, ALNUM)),
    ("postman-key", "PMAK-", (24, HEX), "-", (34, HEX)),
    ("pulumi-token", "pul-", (40, HEX)),
    ("pypi-token", "pypi-", (150, URL_SAFE)),
    ("replicate-token", "r8_", (37, ALNUM)),
    ("rubygems-key", "rubygems_", (48, HEX)),
    ("sendgrid-key", "SG.", (22, URL_SAFE), ".", (43, URL_SAFE)),
    ("sentry-token", "sntryu_", (64, HEX)),
    ("shopify-token", "shpat_", (32, HEX)),
    ("slack-token", "xox", "b-", (12, string.digits), "-", (13, string.digits), "-", (24, ALNUM)),
    ("slack-webhook", "hooks.slack.com/services/T", (8, UPPER_CASE), "/B", (8, UPPER_CASE), "/", (24, ALNUM)),
    ("sourcegraph-token", "sgp_", (16, HEX), "_", (40, HEX)),
    ("stripe-key", "sk_", "live_", (24, ALNUM)),
    ("supabase-key", "sbp_", (40, HEX)),
    ("tailscale-key", "tskey-", "auth-", (12, ALNUM), "-", (32, ALNUM)),
    ("tavily-key", "tvly-", (32, ALNUM)),
    ("telegram-token", (10, string.digits), ":AA", (33, URL_SAFE)),
    ("terraform-token", (14, ALNUM), ".atlasv1.", (67, ALNUM)),
    ("vault-token", "hvs.", (24, ALNUM)),
    ("vercel-token", "vcp_", (56, ALNUM)),
    ("webhook-secret", "whsec_", (32, ALNUM)),
    ("xai-key", "xai-", (80, ALNUM)),
    (
        "1password-key",
        "A3-",
        (6, UPPER_CASE),
        "-",
        (11, UPPER_CASE),
        "-",
        (5, UPPER_CASE),
        "-",
        (5, UPPER_CASE),
        "-",
        (5, UPPER_CASE),
    ),
    ("adobe-secret", "p8e-", (32, ALNUM)),
    ("airtable-token", "pat", (14, ALNUM), ".", (64, HEX)),
    ("alibaba-key", "LTAI", (20, ALNUM)),
    ("brevo-key", "xkeysib-", (64, HEX), "-", (16, ALNUM)),
    ("clojars-token", "CLOJARS_", (60, HEX)),
    ("duffel-token", "duffel_", "live_", (43, ALNUM)),
    ("dynatrace-token", "dt0c01.", (24, UPPER_CASE), ".", (64, UPPER_CASE)),
    ("easypost-key", "EZAK", (54, HEX)),
    ("flutterwave-key", "FLWSECK_", "TEST-", (32, HEX), "-X"),
    ("harness-token", "pat.", (22, ALNUM), ".", (24, HEX), ".", (20, ALNUM)),
    ("intra42-secret", "s-s4t2ud-", (64, HEX)),
    ("lob-key", "live_", (35, HEX)),
    ("mailchimp-key", (32, HEX), "-us14"),
    ("mailgun-key", "key-", (32, HEX)),
    ("newrelic-key", "NRAK-", (27, UPPER_CASE)),
    ("octopus-key", "API-", (26, UPPER_CASE)),
    ("openshift-token", "sha256~", (43, ALNUM)),
    ("readme-key", "rdme_", (70, HEX)),
    ("settlemint-token", "sm_", "pat_", (16, ALNUM)),
    ("shippo-token", "shippo_", "live_", (40, HEX)),
    ("sonar-token", "squ_", (40, HEX)),
    ("square-token", "sq0atp-", (22, ALNUM)),
    ("teams-webhook", "webhook.office.com/webhookb2/", (36, HEX), "@", (36, HEX), "/IncomingWebhook/", (32, HEX)),
    ("twilio-key", "SK", (32, HEX)),
]


def test_every_format_has_a_sample():
    formats = (*providers.PREFIX_FORMATS, *providers.INFIX_FORMATS, *providers.EXACT_FORMATS)
    assert {kind for kind, *_ in TOKENS} == {kind for kind, *_ in formats}


@pytest.mark.parametrize("sample", TOKENS, ids=[kind for kind, *_ in TOKENS])
def test_whole_token_is_masked(sample):
    kind, *parts = sample
    for seed in range(20):
        token = "".join(part if isinstance(part, str) else make_random_text(*part, seed) for part in parts)
        for template in ("é ✓ use {}.", '{{"out": "first\\n{}"}}', "{}"):
            assert mask_text(template.format(token)) == template.format(f"[masked:{kind}]")
