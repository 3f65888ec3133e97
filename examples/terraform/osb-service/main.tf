# An instance and a binding, through the namespace's provider.
#
# They are in a stack because aws_lambda_invocation would record a failed update as done, and roll nothing back.

terraform {
  required_providers {
    aws = {
      source  = "registry.terraform.io/hashicorp/aws"
      version = ">= 5.0"
    }
  }
}

data "aws_cloudformation_export" "provider" {
  name = "${var.platform_stack}:${var.namespace}:ServiceToken"
}

resource "aws_cloudformation_stack" "service" {
  name = "osb-${var.namespace}-${var.name}"

  template_body = jsonencode({
    Resources = {
      Instance = {
        Type = "Custom::OsbInstance"
        Properties = {
          ServiceToken   = data.aws_cloudformation_export.provider.value
          Name           = var.name
          Offering       = var.offering
          Plan           = var.plan
          Parameters     = jsonencode(var.parameters)
          ParametersFrom = var.parameters_from
          Labels         = var.labels
          Deprovision    = var.deprovision
        }
      }
      Binding = {
        Type = "Custom::OsbBinding"
        Properties = {
          ServiceToken = data.aws_cloudformation_export.provider.value
          Instance     = { "Fn::GetAtt" = ["Instance", "Name"] }
          Parameters   = jsonencode(var.binding_parameters)
          Labels       = var.labels
        }
      }
    }
    Outputs = {
      BindingName = { Value = { "Fn::GetAtt" = ["Binding", "Name"] } }
      SecretArn   = { Value = { "Fn::GetAtt" = ["Binding", "SecretArn"] } }
    }
  })

  # Each of the two resources may take an hour, and so may its rollback.
  timeouts {
    create = "4h"
    update = "4h"
    delete = "2h"
  }
}
