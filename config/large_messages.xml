<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS with room for clouds and images. It must be set on their publisher:
     export FASTRTPS_DEFAULT_PROFILES_FILE=<this file>
     The UDP transport is left to Fast DDS, so that it still obeys ROS's discovery range. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_segment</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_messages" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_segment</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
