<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="shop.CartTest" tests="4" skipped="1" failures="2" errors="0" timestamp="2026-12-29T23:24:53.643Z" time="0.181">
  <properties/>
  <testcase name="parses" classname="shop.CartTest" time="0.113">
    <failure message="java.lang.IllegalStateException: no price" type="java.lang.IllegalStateException">java.lang.IllegalStateException: no price
	at shop.CartTest.parses(CartTest.java:6)
	at org.junit.runner.JUnitCore.run(JUnitCore.java:137)
	at org.junit.runner.JUnitCore.run(JUnitCore.java:115)
Caused by: java.lang.NumberFormatException: 1,200
	... 43 more
</failure>
  </testcase>
  <testcase name="totals" classname="shop.CartTest" time="0.007">
    <failure message="java.lang.AssertionError: expected:&lt;2&gt; but was:&lt;1&gt;" type="java.lang.AssertionError">java.lang.AssertionError: expected:&lt;2&gt; but was:&lt;1&gt;
	at org.junit.Assert.fail(Assert.java:89)
	at org.junit.Assert.failNotEquals(Assert.java:835)
	at org.junit.Assert.assertEquals(Assert.java:647)
	at org.junit.Assert.assertEquals(Assert.java:633)
	at shop.CartTest.totals(CartTest.java:5)
	at org.junit.runner.JUnitCore.run(JUnitCore.java:137)
	at org.junit.runner.JUnitCore.run(JUnitCore.java:115)
</failure>
  </testcase>
  <testcase name="adds" classname="shop.CartTest" time="0.001"/>
  <testcase name="later" classname="shop.CartTest" time="0.0">
    <skipped/>
  </testcase>
  <system-out><![CDATA[]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
