<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="shop.CartTest" time="0.697" tests="4" errors="1" skipped="1" failures="1">
  <testcase name="parses" classname="shop.CartTest" time="0.084">
    <error message="no price" type="java.lang.IllegalStateException">java.lang.IllegalStateException: no price
	at shop.CartTest.parses(CartTest.java:6)
Caused by: java.lang.NumberFormatException: 1,200
	at shop.CartTest.parses(CartTest.java:6)
</error>
  </testcase>
  <testcase name="totals" classname="shop.CartTest" time="0.014">
    <failure message="expected:&lt;2&gt; but was:&lt;1&gt;" type="java.lang.AssertionError"><![CDATA[java.lang.AssertionError: expected:<2> but was:<1>
	at shop.CartTest.totals(CartTest.java:5)
]]></failure>
  </testcase>
  <testcase name="adds" classname="shop.CartTest" time="0.004"/>
  <testcase name="later" classname="shop.CartTest" time="0">
    <skipped/>
  </testcase>
</testsuite>