# Scrapes a host on this machine. Run it with: prometheus --config.file=prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: moorage # the alerts and the dashboard go by this name
    static_configs:
      - targets: ["127.0.0.1:7433"]
    # From another machine or through a proxy, add a copy of the data folder's `token` file:
    # authorization:
    #   credentials_file: moorage-token
