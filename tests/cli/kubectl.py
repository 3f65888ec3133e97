"""Objects in the shapes that `kubectl get` prints for Service Catalog's v1beta1 API."""

import base64

API = "servicecatalog.k8s.io/v1beta1"
READY = [{"type": "Ready", "status": "True", "reason": "Done", "lastTransitionTime": "2021-05-04T10:00:00Z"}]


def encoded(text):
    return base64.b64encode(text if isinstance(text, bytes) else text.encode()).decode()


def listing(*items):
    return {"apiVersion": "v1", "kind": "List", "items": list(items), "metadata": {"resourceVersion": ""}}


def _object(kind, name, namespace, api=API, **parts):
    metadata = {"name": name, "uid": f"uid-{name}", "creationTimestamp": "2021-05-04T10:00:00Z", "resourceVersion": "7"}
    return {
        "apiVersion": api,
        "kind": kind,
        "metadata": metadata | ({"namespace": namespace} if namespace else {}),
        **parts,
    }


def namespace(name):
    return _object("Namespace", name, None, "v1", status={"phase": "Active"})


def cluster_info(cluster_id):
    return _object("ConfigMap", "cluster-info", "catalog", "v1", data={"id": cluster_id})


def secret(name, namespace, **values):
    return _object(
        "Secret", name, namespace, "v1", type="Opaque", data={key: encoded(text) for key, text in values.items()}
    )


def broker(name, url, namespace=None, **spec):
    reference = {"name": "broker-login"} | ({} if namespace else {"namespace": "catalog"})
    spec = {
        "url": url,
        "relistBehavior": "Duration",
        "relistRequests": 0,
        "authInfo": {"basic": {"secretRef": reference}},
    } | spec
    return _object(
        "ServiceBroker" if namespace else "ClusterServiceBroker",
        name,
        namespace,
        spec=spec,
        status={"conditions": READY},
    )


def service_class(broker, offering, offering_id, retrievable=False):
    spec = {"externalName": offering, "externalID": offering_id, "bindingRetrievable": retrievable, "bindable": True}
    return _object("ClusterServiceClass", offering_id, None, spec=spec | {"clusterServiceBrokerName": broker})


def instance(name, namespace, offering, offering_id, plan, plan_id, applied=None, status=None, **spec):
    spec = {
        "clusterServiceClassExternalName": offering,
        "clusterServiceClassRef": {"name": offering_id},
        "clusterServicePlanExternalName": plan,
        "clusterServicePlanRef": {"name": plan_id},
        "externalID": f"{namespace}-{name}",
        "updateRequests": 0,
        "userInfo": {"username": "ada", "uid": "", "groups": ["system:masters"]},
    } | spec
    properties = {"clusterServicePlanExternalName": plan, "clusterServicePlanExternalID": plan_id}
    status = {
        "conditions": READY,
        "asyncOpInProgress": False,
        "orphanMitigationInProgress": False,
        "provisionStatus": "Provisioned",
        "deprovisionStatus": "Required",
        "externalProperties": properties | {"parameters": applied or spec.get("parameters")},
    } | (status or {})
    return _object("ServiceInstance", name, namespace, spec=spec, status=status)


def binding(name, namespace, instance, status=None, **spec):
    spec = {"instanceRef": {"name": instance}, "secretName": name, "externalID": f"{namespace}-{name}"} | spec
    status = {
        "conditions": READY,
        "unbindStatus": "Required",
        "externalProperties": {"parameters": spec.get("parameters")},
    } | (status or {})
    return _object("ServiceBinding", name, namespace, spec=spec, status=status)
