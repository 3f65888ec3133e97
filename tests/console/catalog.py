"""A catalog whose schemas use what real ones do: nesting, arrays, defaults, references and alternatives."""

from tests.support.broker import offering

PROVISION = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "required": ["region"],
    "properties": {
        "region": {"title": "Region", "enum": ["eu-west-1", "us-east-1"]},
        "storageGb": {"title": "Storage, in GB", "type": "integer", "minimum": 10, "maximum": 4000, "default": 20},
        "version": {"title": "Version", "type": "string", "description": "The major version."},
        "multiAz": {"title": "Standby in a second zone", "type": "boolean", "default": False},
        "backup": {
            "title": "Backups",
            "oneOf": [
                {
                    "properties": {"mode": {"const": "daily"}, "keepDays": {"title": "Days kept", "type": "integer"}},
                    "required": ["mode"],
                },
                {
                    "properties": {"mode": {"const": "continuous"}, "bucket": {"title": "Bucket", "type": "string"}},
                    "required": ["mode", "bucket"],
                },
            ],
        },
        "allow": {"title": "Allowed networks", "type": "array", "items": {"$ref": "#/definitions/network"}},
        "tuning": {"title": "Tuning", "description": "Any of the server's settings."},
    },
    "definitions": {
        "network": {
            "type": "object",
            "required": ["cidr"],
            "additionalProperties": False,
            "properties": {"cidr": {"title": "Range", "type": "string", "pattern": "^[0-9./]+$"}},
        }
    },
}
BIND = {"type": "object", "properties": {"readOnly": {"title": "Read only", "type": "boolean"}}}


def plan(name, dollars, description, *bullets):
    update = {key: value for key, value in PROVISION.items() if key != "required"}
    return {
        "name": name,
        "description": description,
        "free": not dollars,
        "metadata": {"bullets": list(bullets), "costs": [{"amount": {"usd": dollars}, "unit": "MONTHLY"}]},
        "schemas": {
            "service_instance": {"create": {"parameters": PROVISION}, "update": {"parameters": update}},
            "service_binding": {"create": {"parameters": BIND}},
        },
    }


def services():
    plans = [
        plan("dev", 0, "For trying things out", "1 shared core", "No backups"),
        plan("small", 45, "For most services", "2 cores, 8 GB", "Daily backups"),
        plan("large", 310, "For heavy traffic", "8 cores, 64 GB", "Point-in-time recovery"),
    ]
    about = {"displayName": "PostgreSQL", "documentationUrl": "https://docs.example/postgres", "shareable": True}
    return [
        offering("postgres", plans, description="A managed relational database", tags=["sql"], metadata=about),
        offering("queue", ["basic"], description="Messages that are delivered at least once", tags=["messaging"]),
    ]
