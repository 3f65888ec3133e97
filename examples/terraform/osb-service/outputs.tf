output "binding_name" {
  value = aws_cloudformation_stack.service.outputs["BindingName"]
}

output "secret_arn" {
  value       = aws_cloudformation_stack.service.outputs["SecretArn"]
  description = "The credentials themselves are never in the state."
}
