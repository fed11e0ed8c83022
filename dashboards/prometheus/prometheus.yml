# A whole configuration: prometheus --config.file=dashboards/prometheus/prometheus.yml
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: wordtide
    static_configs:
      - targets: ["127.0.0.1:7772"]
    # For a daemon with --token-file:
    # authorization:
    #   credentials_file: /etc/prometheus/wordtide-token
    # For a daemon with --tls-cert:
    # scheme: https
    # tls_config:
    #   ca_file: /etc/prometheus/wordtide-cert.pem
