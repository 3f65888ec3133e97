"""Where a platform's secrets are, as IAM sees them."""

from dataclasses import dataclass

from aws_cdk import Aws
from aws_cdk import aws_iam as iam

from osb_infra.parts.function import grant

READ = "GetSecretValue DescribeSecret"
WRITE = f"{READ} CreateSecret PutSecretValue DeleteSecret RestoreSecret TagResource"


@dataclass(frozen=True)
class Secrets:
    prefix: str
    key_arn: str | None
    account: str = Aws.ACCOUNT_ID
    region: str = Aws.REGION

    def grant(self, grantee: iam.IGrantable, actions: str, *folders: str) -> None:
        """`actions` on every secret under the folders, with the use of the customer key that they take."""
        root = f"arn:{Aws.PARTITION}:secretsmanager:{self.region}:{self.account}:secret:{self.prefix}"
        grant(grantee, "secretsmanager", actions, [f"{root}/{folder}/*" for folder in folders])
        grant_key(grantee, "Decrypt GenerateDataKey" if "PutSecretValue" in actions else "Decrypt", self.key_arn)


def grant_key(grantee: iam.IGrantable, actions: str, key_arn: str | None) -> None:
    if key_arn:
        grant(grantee, "kms", actions, [key_arn], StringLike={"kms:ViaService": "secretsmanager.*.amazonaws.com"})
