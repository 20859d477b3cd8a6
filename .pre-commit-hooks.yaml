# Documents refer to each other, so these check the whole topology and not the staged files.
# Name it in args; the default is rmqtopo.yaml.
- id: rmqtopo-validate
  name: rmqtopo validate
  description: Find the ways a RabbitMQ topology loses or misroutes messages.
  entry: rmqtopo validate
  language: golang
  files: \.(ya?ml|json)$
  pass_filenames: false
- id: rmqtopo-test
  name: rmqtopo test
  description: Run a RabbitMQ topology's routing tests offline.
  entry: rmqtopo test
  language: golang
  files: \.(ya?ml|json)$
  pass_filenames: false
