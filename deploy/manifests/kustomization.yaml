# Set the image and the settings, here or in an overlay, then: kubectl apply -k deploy/manifests
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kinespan.yaml
images:
  - name: ghcr.io/kinespan/kinespan
    newName: ghcr.io/kinespan/kinespan
    newTag: dev
# A change rolls the pods.
configMapGenerator:
  - name: kinespan-settings
    literals:
      - KINESIS_STREAM=arn:aws:kinesis:eu-west-1:111122223333:stream/orders
      - SPANNER_DATABASE=projects/shop/instances/main/databases/orders
      - SPANNER_TABLE=Orders
