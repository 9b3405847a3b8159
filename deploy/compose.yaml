# Three tills, at https://localhost:8471 to 8473. MODEL is a release, and VOLUNTEERS a corpus.
name: tillsign

x-hardened: &hardened
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  restart: unless-stopped
  depends_on: {setup: {condition: service_completed_successfully}}

x-hub: &hub {context: .., dockerfile: deploy/Containerfile, target: hub}

x-till: &till
  <<: *hardened
  build: {context: .., dockerfile: deploy/Containerfile, target: till}

services:
  setup:
    build: *hub
    volumes: ["fleet:/fleet", "till-1:/tills/1", "till-2:/tills/2", "till-3:/tills/3"]
    command:
      - sh
      - -ec
      - |
        [ -e /fleet/authority ] || tillsign-broker init --host broker
        for n in 1 2 3; do
          [ -e /tills/$$n/fleet ] && continue
          tillsign-broker add-device till-$$n --replace --host localhost --out /tmp/$$n
          tillsign join /tmp/$$n --home /tills/$$n
          rm /tmp/$$n
        done
  # Collected volunteers can be read by their owner alone, so the coordinator gets a copy.
  given:
    build: *hub
    user: root
    network_mode: none
    volumes:
      - given:/given
      - ${MODEL:?the path of a release}:/host/model:ro
      - ${VOLUNTEERS:?the path of a corpus}:/host/volunteers:ro
    command: sh -ec 'rm -rf /given/*; cp -r /host/* /given; chown -R tillsign /given'
  broker:
    <<: *hardened
    build: *hub
    command: tillsign-broker run
    volumes: ["fleet:/fleet"]
  coordinator:
    <<: *hardened
    build: *hub
    command: tillsign-trainer coordinate --model /given/model --corpus /given/volunteers
    depends_on:
      setup: {condition: service_completed_successfully}
      given: {condition: service_completed_successfully}
    volumes: ["fleet:/fleet:ro", "state:/state", "given:/given:ro"]
  till-1: {<<: *till, ports: ["127.0.0.1:8471:8470"], volumes: ["till-1:/var/lib/tillsign"]}
  till-2: {<<: *till, ports: ["127.0.0.1:8472:8470"], volumes: ["till-2:/var/lib/tillsign"]}
  till-3: {<<: *till, ports: ["127.0.0.1:8473:8470"], volumes: ["till-3:/var/lib/tillsign"]}

volumes: {fleet: {}, state: {}, given: {}, till-1: {}, till-2: {}, till-3: {}}
