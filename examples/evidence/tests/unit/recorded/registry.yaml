# Recorded from the stand-in registry of conftest.py, under another host name.
interactions:
- request:
    body: ''
    headers:
      accept:
      - '*/*'
      accept-encoding:
      - gzip, deflate, zstd
      connection:
      - keep-alive
    method: GET
    uri: http://registry.example/works/10.5555%2Fcase-05
  response:
    body:
      string: '{"doi": "10.5555/case-05", "abstract": "Ostrazol slowed tumour growth
        in mice by half.", "notices": [{"type": "retraction"}]}'
    headers: {}
    http_version: HTTP/1.0
    status:
      code: 200
      message: OK
- request:
    body: ''
    headers:
      accept:
      - '*/*'
      accept-encoding:
      - gzip, deflate, zstd
      connection:
      - keep-alive
    method: GET
    uri: http://registry.example/works/10.5555%2Fcase-01
  response:
    body:
      string: '{"doi": "10.5555/case-01", "abstract": "We gave velorin daily for 28
        days. Velorin lowered blood pressure in mice by 12 mmHg. Heart rate was similar
        in both groups.", "notices": [{"type": "correction"}]}'
    headers: {}
    http_version: HTTP/1.0
    status:
      code: 200
      message: OK
- request:
    body: ''
    headers:
      accept:
      - '*/*'
      accept-encoding:
      - gzip, deflate, zstd
      connection:
      - keep-alive
    method: GET
    uri: http://registry.example/works/10.5555%2Funknown
  response:
    body:
      string: '{"doi": "10.5555/unknown"}'
    headers: {}
    http_version: HTTP/1.0
    status:
      code: 404
      message: Not Found
version: 1
