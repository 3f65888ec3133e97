variable "namespace" {
  default = "default"
}

variable "plan" {
  default = "instant"
}

module "sessions" {
  source = "./osb-service"

  namespace          = var.namespace
  name               = "sessions"
  offering           = "kv"
  plan               = var.plan
  binding_parameters = { readOnly = true }
  deprovision        = true
}

output "secret_arn" {
  value = module.sessions.secret_arn
}
