variable "namespace" {
  type        = string
  description = "It needs a provider, from `osb provider deploy -n NAMESPACE`."
}

variable "name" {
  type        = string
  description = "The instance's name."
}

variable "offering" {
  type = string
}

variable "plan" {
  type = string
}

variable "parameters" {
  type        = any
  default     = {}
  description = "They stand in the state and in the stack, so put secret ones in parameters_from."
}

variable "parameters_from" {
  type    = list(string)
  default = []
}

variable "binding_parameters" {
  type    = any
  default = {}
}

variable "labels" {
  type    = map(string)
  default = {}
}

variable "deprovision" {
  type        = bool
  default     = false
  description = "Whether a destroy deletes the instance, with its data. Apply a change of it first."
}

variable "platform_stack" {
  type    = string
  default = "OsbPlatform"
}
