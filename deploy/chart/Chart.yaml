apiVersion: v2
name: kinespan
description: Streams Amazon Kinesis into Google Cloud Spanner, exactly once and in order
type: application
# A release sets both versions from its tag.
version: 0.0.0
appVersion: dev
kubeVersion: ">=1.27.0-0"
home: https://github.com/kinespan/kinespan
keywords: [kinesis, spanner, streaming]
