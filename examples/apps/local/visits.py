"""Counts a visit in the sample broker's store, which it finds as an application on Cloud Foundry would.

osb run --binding visits -- python examples/apps/local/visits.py
"""

import httpx
from cfenv import AppEnv

store = AppEnv().get_service(label="kv").credentials
with httpx.Client(
    base_url=store["uri"], headers={"Authorization": f"Bearer {store['token']}"}, trust_env=False
) as http:
    found = http.get("/visits")
    visits = int(found.text) + 1 if found.is_success else 1
    http.put("/visits", content=str(visits)).raise_for_status()
print(f"Visit number {visits}")
