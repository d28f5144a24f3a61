"""The clouds that can serve a CLI's model in its vendor's place: their credentials, files and hosts."""

from collections.abc import Mapping
from pathlib import Path

from resolverd.fixes.agents.base import AgentFiles, Cloud, path_from


def _aws_files(variables: Mapping[str, str]) -> AgentFiles:
    own = Path.home() / ".aws"
    settings = [
        path_from(variables, "AWS_CONFIG_FILE", ".aws/config"),
        path_from(variables, "AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"),
    ]
    if token := variables.get("AWS_WEB_IDENTITY_TOKEN_FILE"):
        settings.append(Path(token))
    # What `aws sso login` and `aws login` leave.
    return AgentFiles(settings=settings, credentials=[*own.glob("sso/cache/*.json"), *own.glob("login/cache/*.json")])


def _google_files(variables: Mapping[str, str]) -> AgentFiles:
    login = path_from(variables, "CLOUDSDK_CONFIG", ".config/gcloud") / "application_default_credentials.json"
    return AgentFiles(settings=[path_from(variables, "GOOGLE_APPLICATION_CREDENTIALS", str(login))])


AWS = Cloud(variables=("AWS_*",), files=_aws_files, hosts=("*.amazonaws.com", "*.api.aws", "*.signin.aws.amazon.com"))
GOOGLE = Cloud(
    variables=("CLOUDSDK_CONFIG", "GCLOUD_PROJECT", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_*"),
    files=_google_files,
    hosts=("*.googleapis.com",),
)
# The login that `az` keeps is left out: that program writes all over its folder.
AZURE = Cloud(
    variables=("AZURE_AUTHORITY_HOST", "AZURE_CLIENT_*", "AZURE_TENANT_ID"),
    files=lambda variables: AgentFiles(),
    hosts=("*.services.ai.azure.com", "login.microsoftonline.com"),
)
