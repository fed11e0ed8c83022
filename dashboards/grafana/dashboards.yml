# Goes in /etc/grafana/provisioning/dashboards/. Copy wordtide.json to the path below.
apiVersion: 1
providers:
  - name: wordtide
    type: file
    options:
      path: /var/lib/grafana/dashboards/wordtide
