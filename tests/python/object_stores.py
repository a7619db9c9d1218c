"""Places that the tests put files in, each with the parameters that lead a transfer there."""

import base64
import datetime
import hashlib
import hmac
import json
import uuid
from urllib.parse import quote, urlencode

import requests


class Folder:
    """A new folder under the files root."""

    source = "local_files"
    replace = "MIRROR"

    def __init__(self, root):
        self.prefix = uuid.uuid4().hex
        self.path = root / self.prefix

    def params(self, pattern):
        return {"data_path": f"{self.prefix}/{pattern}"}

    def put(self, name, content):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(as_bytes(content))

    def has(self, name):
        return (self.path / name).exists()


class Objects:
    """A new prefix in a bucket."""

    def __init__(self, url, variables):
        self.bucket, self.variables = url.split("://")[1], variables
        self.prefix = uuid.uuid4().hex
        self.http = requests.Session()
        self.http.trust_env = False

    def put(self, name, content):
        self.call("PUT", f"/{self.prefix}/{name}", as_bytes(content)).raise_for_status()

    def has(self, name):
        return {200: True, 404: False}[self.call("HEAD", f"/{self.prefix}/{name}").status_code]


class S3(Objects):
    source = "amazon_s3"
    replace = "WRITE_TRUNCATE"

    def login(self):
        return {
            "endpoint_url": self.variables["AWS_ENDPOINT_URL"],
            "access_key_id": self.variables["AWS_ACCESS_KEY_ID"],
            "secret_access_key": self.variables["AWS_SECRET_ACCESS_KEY"],
        }

    def params(self, pattern):
        return {"data_path": f"s3://{self.bucket}/{self.prefix}/{pattern}", **self.login()}

    def call(self, method, key, body=b"", query=""):
        """Signs with AWS Signature Version 4."""
        endpoint, key_id, secret = self.login().values()
        path = quote(f"/{self.bucket}{key}")
        now = datetime.datetime.now(datetime.UTC).strftime("%Y%m%dT%H%M%SZ")
        headers = {
            "host": endpoint.split("://")[1],
            "x-amz-content-sha256": sha256(body),
            "x-amz-date": now,
        }
        lines, names = "".join(f"{k}:{v}\n" for k, v in headers.items()), ";".join(headers)
        request = "\n".join([method, path, query, lines, names, sha256(body)])
        scope = f"{now[:8]}/us-east-1/s3/aws4_request"
        signature = f"AWS4{secret}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{sha256(request)}"]:
            signature = hmac.digest(signature, part.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={key_id}/{scope}, SignedHeaders={names}, "
            f"Signature={signature.hex()}"
        )
        return self.http.request(method, endpoint + path, params=query, data=body, headers=headers)


class CloudStorage(S3):
    """MinIO stands in for the XML API, which takes S3's signatures with an HMAC key."""

    source = "google_cloud_storage"
    replace = "MIRROR"

    def params(self, pattern):
        return {"data_path_template": f"gs://{self.bucket}/{self.prefix}/{pattern}", **self.login()}


class PublicCloudStorage(CloudStorage):
    """The same with no key, which takes the client for Google's own protocol."""

    def params(self, pattern):
        bucket = f"arn:aws:s3:::{self.bucket}"
        allowed = {
            "Effect": "Allow",
            "Principal": "*",
            "Action": ["s3:ListBucket", "s3:GetObject", "s3:DeleteObject"],
            "Resource": [bucket, f"{bucket}/{self.prefix}/*"],
        }
        policy = json.dumps({"Version": "2012-10-17", "Statement": [allowed]})
        self.call("PUT", "", policy.encode(), "policy=").raise_for_status()
        return {key: it for key, it in super().params(pattern).items() if "access_key" not in key}


class Azure(Objects):
    source = "azure_blob_storage"
    replace = "WRITE_TRUNCATE"

    def params(self, pattern):
        return {
            "storage_account": self.variables["AZURE_STORAGE_ACCOUNT_NAME"],
            "container": self.bucket,
            "data_path": f"{self.prefix}/{pattern}",
            "sas_token": self.token("rdl"),
            "endpoint_url": self.variables["AZURE_STORAGE_ENDPOINT"],
        }

    def token(self, permissions):
        """A service SAS for the container."""
        fields = {"sp": permissions, "se": "2999-01-01T00:00:00Z", "sv": "2020-12-06", "sr": "c"}
        container = f"/blob/{self.variables['AZURE_STORAGE_ACCOUNT_NAME']}/{self.bucket}"
        signed = [
            permissions,
            "",
            fields["se"],
            container,
            "",
            "",
            "",
            fields["sv"],
            "c",
            *[""] * 7,
        ]
        key = base64.b64decode(self.variables["AZURE_STORAGE_ACCOUNT_KEY"])
        signature = hmac.digest(key, "\n".join(signed).encode(), "sha256")
        return urlencode({**fields, "sig": base64.b64encode(signature)})

    def call(self, method, key, body=b""):
        url = f"{self.variables['AZURE_STORAGE_ENDPOINT']}/{self.bucket}{quote(key)}"
        headers = {"x-ms-blob-type": "BlockBlob"}
        return self.http.request(method, url, params=self.token("rcw"), data=body, headers=headers)


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def sha256(content):
    return hashlib.sha256(as_bytes(content)).hexdigest()
