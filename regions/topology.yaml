# Every node of every region reads the same topology.
regions:
  - name: ap-south-1
    number: 1                     # 1 to 99, never reused: it is part of each epoch
    grpc: 127.0.0.1:7100          # where callers reach the region
    http: http://127.0.0.1:7101
    peer: 127.0.0.1:7103          # where the other regions reach it
  - name: eu-west-1
    number: 2
    grpc: 127.0.0.1:7110
    http: http://127.0.0.1:7111
    peer: 127.0.0.1:7113
  - name: us-east-1
    number: 3
    grpc: 127.0.0.1:7120
    http: http://127.0.0.1:7121
    peer: 127.0.0.1:7123
cities:
  - id: bom
    name: Mumbai
    region: ap-south-1            # the first owner; after that the database knows better
    boundary: bom.geojson         # relative to this file
  - id: lon
    name: London
    region: eu-west-1
    boundary: lon.geojson
  - id: nyc
    name: New York
    region: us-east-1
    boundary: nyc.geojson
