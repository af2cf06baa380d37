<fdm_config name="glider" version="2.0" release="ALPHA">
  <metrics>
    <wingarea unit="M2">0.5</wingarea> <wingspan unit="M">2</wingspan> <chord unit="M">0.25</chord>
    <location name="AERORP" unit="M"><x>0</x><y>0</y><z>0</z></location>
  </metrics>
  <mass_balance>
    <ixx>1</ixx> <iyy>0.3</iyy> <izz>1</izz> <emptywt unit="KG">6</emptywt>
    <location name="CG" unit="M"><x>0</x><y>0</y><z>0</z></location>
  </mass_balance>
  <ground_reactions/>
  <system name="inputs">
    <property value="-2">tables/elevator</property>
    <function name="tables/alpha"><property>aero/alpha-deg</property></function>
  </system>
  <system file="TABLES"/>
  <aerodynamics>
    <axis name="LIFT"><function name="aero/lift">
      <product><property>aero/qbar-area</property> <property>tables/CL</property></product>
    </function></axis>
    <axis name="DRAG"><function name="aero/drag">
      <product><property>aero/qbar-area</property> <property>tables/CD</property></product>
    </function></axis>
    <axis name="PITCH">
      <function name="aero/pitch"><product>
        <property>aero/qbar-area</property> <property>metrics/cbarw-ft</property> <property>tables/Cm</property>
      </product></function>
      <function name="aero/pitch-damping"><product>
        <property>aero/qbar-area</property> <property>metrics/cbarw-ft</property> <property>aero/ci2vel</property>
        <property>velocities/q-aero-rad_sec</property> <value>-12</value>
      </product></function>
    </axis>
  </aerodynamics>
</fdm_config>
