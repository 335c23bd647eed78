# Scrapes the regions of deploy/compose.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yaml]
scrape_configs:
  - job_name: onecab
    static_configs:
      - {targets: ["ap-south-1:7102"], labels: {region: ap-south-1}}
      - {targets: ["eu-west-1:7102"], labels: {region: eu-west-1}}
      - {targets: ["us-east-1:7102"], labels: {region: us-east-1}}
