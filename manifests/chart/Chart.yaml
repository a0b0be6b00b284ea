apiVersion: v2
name: spillway
description: Run a Kubernetes cluster's pods in other clusters, only where they really fit
version: 0.3.0
appVersion: 0.3.0
# Webhook match conditions and scheduling gates are stable from here.
kubeVersion: '>=1.30.0-0'
